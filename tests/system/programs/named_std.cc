// SPDX-License-Identifier: GPL-2.0
/* Takes locks through each of the C++ library's wrappers; lock NAME in function by_NAME. */
#include <condition_variable>
#include <initializer_list>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace shop
{
std::mutex guard, unique, scoped, scoped_too, waiting, lambda;
std::recursive_mutex recursive;
std::timed_mutex timed;
std::shared_mutex reading, writing;
std::condition_variable never;

void by_guard()
{
	std::lock_guard<std::mutex> held(guard);
}

void by_unique()
{
	std::unique_lock<std::mutex> held(unique);
}

void by_scoped()
{
	std::scoped_lock held(scoped, scoped_too);
}

void by_recursive()
{
	std::lock_guard<std::recursive_mutex> held(recursive);
}

void by_timed()
{
	std::unique_lock<std::timed_mutex> held(timed, std::chrono::seconds(1));
}

void by_reading()
{
	std::shared_lock<std::shared_mutex> held(reading);
}

void by_writing()
{
	std::unique_lock<std::shared_mutex> held(writing);
}

void by_waiting()
{
	std::unique_lock<std::mutex> held(waiting);

	never.wait_for(held, std::chrono::milliseconds(1));
}

void by_lambda()
{
	std::thread([] { std::lock_guard<std::mutex> held(lambda); }).join();
}
} // namespace shop

int main()
{
	using namespace shop;

	for (auto take : { by_guard, by_unique, by_scoped, by_recursive, by_timed, by_reading,
			   by_writing, by_waiting, by_lambda })
		take();
}
