// SPDX-License-Identifier: GPL-2.0
/*
 * cache_client PORT COUNTED_MS WARM_UP_MS: load for a memcached on 127.0.0.1. Each of its
 * connections has one request under way, nine gets to one set.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "sample.h"

#define CONNECTIONS 16
#define KEYS 1000
#define VALUE_BYTES 100

static int connect_to(long port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct timeval patience = { .tv_sec = 30 };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	must(fd < 0 ? -1 : connect(fd, (struct sockaddr *)&address, sizeof(address)));
	must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	return fd;
}

static void send_request(int fd, long number)
{
	char text[VALUE_BYTES + 64];
	long key = number / 10 % KEYS;
	int length = number % 10 ? snprintf(text, sizeof(text), "get key%ld\r\n",
					    number * 7919 % (number / 10 < KEYS ? key + 1 : KEYS))
				 : snprintf(text, sizeof(text), "set key%ld 0 0 %d\r\n%0*d\r\n",
					    key, VALUE_BYTES, VALUE_BYTES, 0);

	must(send(fd, text, length, MSG_NOSIGNAL) == length ? 0 : -1);
}

/* Both END and STORED, and nothing before them, end a line with a D. */
static void read_answer(int fd)
{
	char text[VALUE_BYTES + 256];

	for (size_t length = 0; length < 3 || memcmp(&text[length - 3], "D\r\n", 3) != 0;) {
		ssize_t got = recv(fd, text + length, sizeof(text) - length, 0);

		must(got > 0 ? 0 : EPROTO);
		length += got;
	}
}

/* Returns the requests a second. */
static uint64_t load_for(const int *fds, uint64_t ns, long *sent)
{
	uint64_t start_ns = now_ns(), answers = 0;

	do {
		for (int i = 0; i < CONNECTIONS; i++, answers++) {
			read_answer(fds[i]);
			send_request(fds[i], (*sent)++);
		}
	} while (now_ns() - start_ns < ns);
	return answers * SECOND / (now_ns() - start_ns);
}

int main(int argc, char **argv)
{
	uint64_t ns = argument(argc, argv, 2, 1000) * MS;
	int fds[CONNECTIONS];
	long sent = 0;

	for (int i = 0; i < CONNECTIONS; i++) {
		fds[i] = connect_to(argument(argc, argv, 1, 0));
		send_request(fds[i], sent++);
	}
	load_for(fds, argument(argc, argv, 3, 0) * MS, &sent);
	report("requests_per_s", load_for(fds, ns, &sent));
	return 0;
}
