#include "net/listen.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/text.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static bool split_address(Arena *arena, const char *address, const char **ret_host,
                          const char **ret_port) {
    const char *colon = strrchr(address, ':');
    if (!colon)
        return false;
    size_t length = (size_t)(colon - address), digits = strspn(colon + 1, "0123456789");
    bool bracketed = length >= 2 && address[0] == '[' && colon[-1] == ']';
    *ret_host =
        bracketed ? arena_copy(arena, address + 1, length - 2) : arena_copy(arena, address, length);
    *ret_port = colon + 1;
    return digits > 0 && colon[1 + digits] == '\0' && strtol(colon + 1, NULL, 10) <= UINT16_MAX &&
           (bracketed || !strchr(*ret_host, ':'));
}

static int open_socket(const struct addrinfo *place) {
    int descriptor = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    const int on = 1, off = 0;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    /* Accepted sockets inherit it. Without it a reply can wait 40 ms for a delayed ACK. */
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (place->ai_family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(descriptor, place->ai_addr, place->ai_addrlen) == 0 &&
        listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

int listen_on(const char *address, Error *error) {
    SCRATCH(arena);
    const char *host, *port;
    if (!split_address(arena, address, &host, &port)) {
        error_format(error, "\"%s\" is not an address such as :9443, 127.0.0.1:9443 or [::1]:9443",
                     address);
        return -1;
    }
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    AUTO(freeaddrinfo) struct addrinfo *places = NULL;
    int code = getaddrinfo(*host ? host : NULL, port, &hints, &places);

    /* The IPv6 wildcard serves both families; for a name, clients try IPv4 more often. */
    const int families[] = {*host ? AF_INET : AF_INET6, *host ? AF_INET6 : AF_INET};
    int cause = 0;
    for (size_t i = 0; code == 0 && i < COUNT_OF(families) && cause != EADDRINUSE; i++) {
        for (const struct addrinfo *place = places; place; place = place->ai_next) {
            if (place->ai_family != families[i])
                continue;
            int descriptor = open_socket(place);
            if (descriptor >= 0)
                return descriptor;
            cause = errno;
        }
    }
    error_format(error, "cannot listen on %s: %s", address,
                 code ? gai_strerror(code) : strerror(cause));
    return -1;
}

int listen_port(int descriptor) {
    struct sockaddr_in6 place = {0}; /* both families keep the port at one offset */
    socklen_t length = sizeof place;
    getsockname(descriptor, (struct sockaddr *)&place, &length);
    return ntohs(place.sin6_port);
}
