// SPDX-License-Identifier: GPL-2.0
// Threads that idle on a future, on an atomic (in C++20) and at a barrier (with OpenMP).
#include <atomic>
#include <chrono>
#include <future>
#include <thread>

static std::atomic<int> generation{ 7 };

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
	std::this_thread::sleep_for(std::chrono::milliseconds(200));
	generation++;
	promise.set_value(1);
	on_future.join();
#ifdef __cpp_lib_atomic_wait
	generation.notify_all();
	on_atomic.join();
#endif
	return 0;
}
