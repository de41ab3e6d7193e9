// SPDX-License-Identifier: GPL-2.0
// std_waits shared | timed | static: one wait for a lock that a C++ library may build by itself.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <unistd.h>

using namespace std::chrono_literals;

static std::string mode;
static std::shared_mutex shared;
static std::timed_mutex patient;
static std::thread waiter;
static std::atomic<pid_t> waiter_tid;
static std::chrono::nanoseconds waited;

static void want();

static bool waiter_sleeps()
{
	std::ifstream stat("/proc/self/task/" + std::to_string(waiter_tid) + "/stat");
	std::string tid;
	std::string name;
	std::string state;

	stat >> tid >> name >> state;
	return state == "S";
}

static int let_it_wait() noexcept
{
	waiter = std::thread(want);
	while (!waiter_sleeps())
		std::this_thread::sleep_for(1ms);
	std::this_thread::sleep_for(100ms);
	return 1;
}

static inline __attribute__((always_inline)) int first_use()
{
	static const int once = let_it_wait();

	return once;
}

static __attribute__((noinline)) void want()
{
	const auto asked = std::chrono::steady_clock::now();

	waiter_tid = gettid();
	if (mode == "shared") {
		shared.lock_shared();
		shared.unlock_shared();
	} else if (mode == "timed") {
		patient.lock();
		patient.unlock();
	} else {
		first_use();
	}
	waited = std::chrono::steady_clock::now() - asked;
}

static __attribute__((noinline)) void keep()
{
	if (mode == "shared") {
		shared.lock();
		let_it_wait();
		shared.unlock();
	} else if (mode == "timed") {
		patient.lock();
		let_it_wait();
		patient.unlock();
	} else {
		first_use();
	}
	waiter.join();
}

int main(int argc, char **argv)
{
	mode = argc > 1 ? argv[1] : "";
	keep();
	std::printf("waiter.wait_ns=%lld\n", static_cast<long long>(waited.count()));
	return 0;
}
