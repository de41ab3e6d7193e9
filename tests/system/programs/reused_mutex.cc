// SPDX-License-Identifier: GPL-2.0
/*
 * reused_mutex CASE ROUNDS: each round makes a pair of locks with new, nests them and deletes them.
 * With "safe", each pair keeps to one order, which is the opposite of the last pair's at the same
 * address. With "inverted", all keep to the same order, but the last pair is also taken backwards.
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <shared_mutex>
#include <unistd.h>

struct account {
	char history[1000];
	std::mutex balance;
	std::shared_mutex owners;
};

template <typename First, typename Second>
static __attribute__((noinline)) void take_both(First &first, Second &second)
{
	std::lock_guard<First> outer(first);
	std::lock_guard<Second> inner(second);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return EXIT_FAILURE;

	const bool is_safe = !strcmp(argv[1], "safe");
	const long rounds = strtol(argv[2], nullptr, 10);
	uintptr_t last = 0;
	long reused = 0;

	for (long round = 0; round < rounds; round++) {
		auto *made = new account;

		reused += reinterpret_cast<uintptr_t>(made) == last;
		last = reinterpret_cast<uintptr_t>(made);
		if (!is_safe || round % 2)
			take_both(made->balance, made->owners);
		if (is_safe ? round % 2 == 0 : round == rounds - 1)
			take_both(made->owners, made->balance);
		delete made;
		usleep(1000);
	}
	printf("reused=%ld\n", reused);
	return EXIT_SUCCESS;
}
