/* udp_flood SECONDS: sends datagrams over loopback to a socket of its own that nobody reads. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "spin.h"

int main(int argc, char **argv)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (argc < 2 || bind(fd, &address, size) < 0 || getsockname(fd, &address, &size) < 0)
        return 1;
    for (double end = cpu_seconds() + strtod(argv[1], NULL); cpu_seconds() < end;)
        sendto(fd, "x", 1, 0, &address, size);
    return 0;
}
