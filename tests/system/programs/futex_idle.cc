// SPDX-License-Identifier: GPL-2.0
// Threads that idle on a future, on an atomic (in C++20) and at a barrier (with OpenMP).
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <string>
#include <thread>

static std::atomic<int> generation{ 7 };

static bool others_sleep()
{
	int awake = 0;

	for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
		std::string stat;

		std::getline(std::ifstream(task.path() / "stat"), stat);
		awake += stat.find(") S ") == std::string::npos;
	}
	return awake == 1;
}

static void let_others_idle()
{
	while (!others_sleep())
		std::this_thread::sleep_for(std::chrono::milliseconds(1));
	std::this_thread::sleep_for(std::chrono::milliseconds(200));
}

int main()
{
	std::promise<int> promise;
	std::thread on_future([future = promise.get_future()]() mutable { future.get(); });
#ifdef __cpp_lib_atomic_wait
	std::thread on_atomic([] { generation.wait(7); });
#endif
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
#pragma omp master
#endif
	let_others_idle();
	generation++;
	promise.set_value(1);
	on_future.join();
#ifdef __cpp_lib_atomic_wait
	generation.notify_all();
	on_atomic.join();
#endif
	return 0;
}
