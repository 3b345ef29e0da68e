/* starttls PORT SERVER_PORT: gives STARTTLS to an SMTP server on loopback that has none, with
 * ./cert.pem and ./key.pem. It is for the benchmark, so it takes the first two commands on trust.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char buffer[16384]; /* holds any one record, so none is left waiting inside OpenSSL */

static int new_socket(const char *port, bool listening)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    const struct sockaddr *at = (struct sockaddr *)&address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
        (listening ? bind(fd, at, sizeof address) || listen(fd, SOMAXCONN)
                   : connect(fd, at, sizeof address)))
        err(1, "port %s", port);
    return fd;
}

static bool heard(int fd)
{
    return read(fd, buffer, sizeof buffer) > 0;
}

static void serve(SSL *tls, int client, int server)
{
    if (!heard(server) || dprintf(client, "220 bench\r\n") < 0 || !heard(client) ||
        dprintf(client, "250-bench\r\n250 STARTTLS\r\n") < 0 || !heard(client) ||
        dprintf(client, "220 Go on\r\n") < 0 || !SSL_set_fd(tls, client) || SSL_accept(tls) != 1)
        return;
    struct pollfd ends[] = {{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}};
    while (poll(ends, 2, -1) > 0) {
        bool up = ends[0].revents;
        int size =
            up ? SSL_read(tls, buffer, sizeof buffer) : (int)read(server, buffer, sizeof buffer);
        if (size <= 0 || (up ? write(server, buffer, size) : SSL_write(tls, buffer, size)) != size)
            return;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(64, "usage: starttls PORT SERVER_PORT");
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, "cert.pem") != 1 ||
        SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM) != 1)
        errx(1, "cannot load cert.pem and key.pem");
    int listener = new_socket(argv[1], true);
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        pid_t child = client < 0 ? -1 : fork();
        if (child < 0)
            err(1, "cannot take a connection");
        if (child == 0) {
            serve(SSL_new(context), client, new_socket(argv[2], false));
            return 0;
        }
        close(client);
    }
}
