# shellcheck shell=bash
# The part "uses" of scripts/bench: drains that are more than a short text to an open relay.
# Each use_NAME changes a new outbox, before it has its backlog.
# shellcheck disable=SC2016,SC2034,SC2154

use_rate() { configure '.routes.mail.rate = ["1000000/s", "10000000/d"]'; }

use_html() { configure '.events.order_created.templates.mail = "rich"'; }

write_html() {
    cp templates/{order,rich}.txt
    {
        echo '<html><body><h1>{{$title}}The shop{{/title}}</h1>{{$body}}{{/body}}<table>'
        for _ in {1..40}; do
            echo '<tr><td style="padding:8px"><a href="https://example.com/">More</a></td></tr>'
        done
        echo '</table></body></html>'
    } >templates/layout.html
    {
        echo '{{< layout}}{{$title}}Order {{order_no}}{{/title}}{{$body}}'
        echo '<p><a href="https://example.com/orders?no={{order_no}}">Your order</a>'
        sed '1,2d; s/^/<p>/' templates/order.txt
        echo '{{/body}}{{/layout}}'
    } >templates/rich.html
}

use_attachment() {
    configure --arg query "SELECT 'invoice.pdf' AS name, 'invoice.pdf' AS path" \
        '.attachment_dir = "files" | .events.order_created.attachments = $query'
}

use_login() {
    configure '.routes.mail += {tls: "required", ca_file: "cert.pem", username: "shop", password: "horse"}'
}

use_webhook() {
    configure --arg url "$HTTP_URL/hook" --arg secret "$secret" '
        .routes = {hook: {provider: "webhook", url: $url, secret: $secret}}
        | .events.order_created += {send: ["hook"], templates: {}}'
}

# mail_rows LABEL USE COUNT BYTES: beside Postfix and smtp-source, with mails of that size.
mail_rows() {
    local postfix='' ceiling='' MAILS=$3 BYTES=$4
    baseline ", $((BYTES / 1000)) KB"
    drained "$1" "$(USE=$2 median drain own)"
}

# smtp-sink can check no login and take no webhook, so these go to notify-sink.
checked_rows() (
    local secret port front
    secret=whsec_$(head -c 24 /dev/urandom | base64) port=$(free_port)
    openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=bench \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>/dev/null
    cc -O2 -o starttls "$root/scripts/lib/starttls.c" -lssl -lcrypto
    trap 'sink_stop checking; kill "${front:-}"' EXIT
    quiet_sink checking --account smtp:shop:horse --account "webhook:shop:$secret"
    ./starttls "$port" "$SMTP_PORT" &
    front=$!
    wait_until listening "$port"
    row 'STARTTLS with a login' "$(USE=login median drain own "$MAILS" "$port")" mails/s ''
    row 'Signed webhooks' "$(USE=webhook median drain own)" /s ''
)

part_uses() {
    baseline
    drained 'A route with a rate' "$(USE=rate median drain own)"
    write_html
    mail_rows 'An HTML mail with a layout' html "$MAILS" "$(cat templates/{rich.*,layout.html} | wc -c)"
    mkdir -p files
    head -c 200000 /dev/urandom >files/invoice.pdf
    mail_rows 'A 200 KB attachment' attachment $((MAILS / 10)) $((BYTES + $(base64 files/invoice.pdf | wc -c)))
    checked_rows
}
