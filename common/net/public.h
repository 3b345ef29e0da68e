/* Which addresses a stranger's URL may lead us to. Pure. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Whether it is on the internet. An IPv6 address that carries an IPv4 one is judged by that. */
bool address_is_public(const struct sockaddr *address);
