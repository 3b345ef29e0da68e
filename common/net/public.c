#include "net/public.h"

#include <glib.h>
#include <netinet/in.h>
#include <string.h>

typedef struct {
    unsigned bits;
    uint8_t start[16];
} Block;

/* IANA's special-purpose blocks, multicast and the reserved rest, and Azure's own host. */
static const Block NOT_PUBLIC_V4[] = {
    {8, {0}},
    {8, {10}},
    {10, {100, 64}},
    {8, {127}},
    {16, {169, 254}},
    {12, {172, 16}},
    {24, {192, 0, 0}},
    {24, {192, 0, 2}},
    {24, {192, 88, 99}},
    {16, {192, 168}},
    {15, {198, 18}},
    {24, {198, 51, 100}},
    {24, {203, 0, 113}},
    {3, {224}},
    {32, {168, 63, 129, 16}},
};

/* Mapped, NAT64's well-known prefix, and 6to4. The IPv4 address follows each prefix. */
static const Block CARRIERS[] = {
    {96, {[10] = 0xff, 0xff}}, {96, {0x00, 0x64, 0xff, 0x9b}}, {16, {0x20, 0x02}}};

static const Block GLOBAL_V6 = {3, {0x20}};

/* Within that: protocol assignments, Teredo among them, and two blocks for documentation. */
static const Block NOT_PUBLIC_V6[] = {
    {23, {0x20, 0x01}}, {32, {0x20, 0x01, 0x0d, 0xb8}}, {20, {0x3f, 0xff}}};

static const Block *find_block(const uint8_t *address, const Block *blocks, size_t count)
{
    for (const Block *block = blocks; block < blocks + count; block++) {
        unsigned whole = block->bits / 8, rest = block->bits % 8;
        if (memcmp(address, block->start, whole) == 0 &&
            (!rest || (address[whole] ^ block->start[whole]) >> (8 - rest) == 0))
            return block;
    }
    return NULL;
}

static bool v4_is_public(const uint8_t *address)
{
    return !find_block(address, NOT_PUBLIC_V4, G_N_ELEMENTS(NOT_PUBLIC_V4));
}

bool address_is_public(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return v4_is_public((const uint8_t *)address + offsetof(struct sockaddr_in, sin_addr));
    if (address->sa_family != AF_INET6)
        return false;
    const uint8_t *bytes = (const uint8_t *)address + offsetof(struct sockaddr_in6, sin6_addr);
    const Block *carrier = find_block(bytes, CARRIERS, G_N_ELEMENTS(CARRIERS));
    if (carrier)
        return v4_is_public(bytes + carrier->bits / 8);
    return find_block(bytes, &GLOBAL_V6, 1) &&
           !find_block(bytes, NOT_PUBLIC_V6, G_N_ELEMENTS(NOT_PUBLIC_V6));
}
