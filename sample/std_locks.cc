// SPDX-License-Identifier: GPL-2.0
/*
 * std_locks: std::mutex, std::shared_mutex and std::condition_variable. Reports should name
 * shop::Inventory's methods, not the standard library's wrappers.
 */
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

namespace shop
{
std::mutex stock_lock;
std::shared_mutex price_lock;
std::mutex door_lock;
std::condition_variable door_opened;

class Inventory
{
      public:
	[[gnu::noinline]] void restock()
	{
		std::lock_guard<std::mutex> guard(stock_lock);

		std::this_thread::sleep_for(std::chrono::milliseconds(2));
		stock++;
	}

	[[gnu::noinline]] long quote() const
	{
		std::shared_lock<std::shared_mutex> guard(price_lock);

		return price;
	}

	[[gnu::noinline]] void reprice(long new_price)
	{
		std::unique_lock<std::shared_mutex> guard(price_lock);

		price = new_price;
	}

	[[gnu::noinline]] void await_opening() const
	{
		std::unique_lock<std::mutex> guard(door_lock);

		door_opened.wait(guard, [this] { return is_open; });
	}

	[[gnu::noinline]] void open()
	{
		std::lock_guard<std::mutex> guard(door_lock);

		is_open = true;
		door_opened.notify_all();
	}

      private:
	long stock = 0, price = 0;
	bool is_open = false;
};
} // namespace shop

int main()
{
	constexpr int clerk_count = 3, rounds = 20;
	shop::Inventory inventory;
	std::vector<std::thread> clerks(clerk_count);

	for (auto &clerk : clerks)
		clerk = std::thread([&inventory] {
			inventory.await_opening();
			for (int i = 0; i < rounds; i++) {
				inventory.restock();
				inventory.reprice(inventory.quote() + 1);
			}
		});
	inventory.open();
	for (auto &clerk : clerks)
		clerk.join();
	std::printf("shop::stock_lock.acquisitions=%d\n", clerk_count * rounds);
	std::printf("shop::price_lock.acquisitions=%d\n", 2 * clerk_count * rounds);
	return 0;
}
