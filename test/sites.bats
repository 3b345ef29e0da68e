# Which account texts: the site's own, whole, or else main's, whole.
# shellcheck disable=SC2016
load helpers

setup() {
    setup_outbox --account aliyun:east-key:east-secret
    configure --argjson sealed "$(echo east-secret | notify-admin seal)" '
        .routes.sms = aliyun | .events.order_created |= (.send = ["sms"] | .templates = {sms: "SMS_MAIN"}) |
        .sites.east = {enabled: true, templates: {order_created: {sms: "SMS_EAST"}},
            routes: {sms: (aliyun + {access_key_id: "east-key", access_key_secret: $sealed, sign_name: "East"})}}'
}

served() { taken '"\(.account) \(.sender) \(.template)"' | tail -n 1; }

@test "a site's credentials, signature and template go together" {
    enqueue order:1 site=east
    pipeline
    assert_equal "$(served) $(attempts order:1 site sign_name template)" 'east-key East SMS_EAST east|East|SMS_EAST'
}

@test "main serves, whole, when the site cannot, and show says why" {
    configure '.sites.east as $east | .sites += {
        off: ($east | del(.enabled)), foreign: ($east + {tenant: "acme"}), bare: ($east + {templates: {}}),
        blank: ($east | .templates.order_created.sms = " "),
        locked: ($east | .routes.sms.access_key_secret = {sealed: "AAAA"})}'
    declare -A why=([absent]='not configured' [off]='is off' [foreign]='another tenant' [bare]='no template'
        [blank]='no template' [locked]='will not open')
    for site in "${!why[@]}"; do enqueue "$site" "site=$site"; done
    pipeline
    assert_equal "$(taken '"\(.account) \(.sender) \(.template)"' | uniq -c | xargs)" '6 main-key Main SMS_MAIN'
    for site in "${!why[@]}"; do
        assert_equal "$(attempts "$site" site)" ''
        run -0 notify-reconcile show "$(intent "$site" id)"
        assert_output --partial "${why[$site]}"
    done
}

@test "a blank template stops sites too, and only_to binds them" {
    configure '.events.quiet = (.events.order_created | .templates.sms = "") |
        .sites.east.templates.quiet = {sms: "SMS_EAST"} | .only_to = ["13800000002"]'
    enqueue order:1 site=east event=quiet
    enqueue order:2 site=east
    pipeline
    assert_equal "$(intent order:1 reason) $(intent order:2 reason) $(copies)" 'no_template not_allowed 0'
}

@test "a site without balance waits, and main does not pay for it" {
    configure '.routes.spare = aliyun | .events.order_created |= (.send += ["spare"] | .templates.spare = "SMS_SPARE")'
    fault refuse account=east-key code=isv.AMOUNT_NOT_ENOUGH
    enqueue order:1 site=east
    enqueue order:2
    run -69 pipeline -q
    assert_output --partial 'route east/sms is paused'
    assert_equal "$(intent order:1 state reason) $(copies) $(served)" 'pending|route_paused 1 main-key Main SMS_MAIN'
    clear_faults
    notify-admin resume east/sms
    pipeline
    assert_equal "$(served)" 'east-key East SMS_EAST'
}

@test "a running sender follows the settings, and tells of a mistyped event" {
    sql 'CREATE TABLE settings (value text)'
    configure '.settings = "SELECT value FROM settings"'
    background service eval 'notify-claim --follow | notify-send'
    n=0
    texts() { enqueue "order:$((++n))" site=east && wait_until at_least "$n" copies && [[ $(served) == "$1" ]]; }
    texts_and_warns() { texts "main-key Main SMS_NEW" && [[ $(grep -c order_creatd service.err) == 1 ]]; }
    texts 'east-key East SMS_EAST'
    sql "INSERT INTO settings VALUES ('{\"sites\":{\"east\":{\"enabled\":true}},
         \"events\":{\"order_created\":{\"templates\":{\"sms\":\"SMS_NEW\"}},\"order_creatd\":{\"enabled\":false}}}')"
    wait_until texts 'main-key Main SMS_NEW'
    wait_until texts_and_warns
}

@test "a site that is added to the file serves its first intent at once" {
    background service eval 'notify-claim --follow | notify-send'
    for n in 1 2 3; do
        configure ".sites.new$n = .sites.east"
        enqueue "order:$n" "site=new$n"
        wait_until at_least "$n" copies
        assert_equal "$(served)" 'east-key East SMS_EAST'
    done
}
