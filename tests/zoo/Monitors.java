// SPDX-License-Identifier: GPL-2.0
// The stage of rounds.h for "synchronized" and "reentrant".
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

public class Monitors {
	private static final int ROUNDS = 8;
	private static final ReentrantLock LOCK = new ReentrantLock();
	private static final AtomicInteger BEGUN = new AtomicInteger(), OVER = new AtomicInteger();
	private static long totalNs;

	private static void inMonitor(Runnable body) {
		synchronized (LOCK) {
			body.run();
		}
	}

	private static void withLock(Runnable body) {
		LOCK.lock();
		body.run();
		LOCK.unlock();
	}

	private static void pause(long milliseconds) {
		try {
			Thread.sleep(milliseconds);
		} catch (InterruptedException interrupt) {
			Thread.currentThread().interrupt();
		}
	}

	private static void awaitRound(AtomicInteger counter, int round) {
		while (counter.get() != round)
			pause(1);
	}

	public static void main(String[] arguments) {
		Consumer<Runnable> locked =
			arguments[0].equals("reentrant") ? Monitors::withLock : Monitors::inMonitor;
		ExecutorService pool = Executors.newFixedThreadPool(2);

		pool.execute(() -> {});
		pool.execute(() -> {
			for (int round = 1; round <= ROUNDS; round++) {
				locked.accept(() -> {
					BEGUN.incrementAndGet();
					pause(50);
				});
				awaitRound(OVER, round);
			}
		});
		Runnable answer = () -> totalNs += System.nanoTime();
		for (int round = 1; round <= ROUNDS; round++) {
			awaitRound(BEGUN, round);
			totalNs -= System.nanoTime();
			locked.accept(answer);
			OVER.set(round);
		}
		pool.shutdown();
		System.out.println("waits=" + ROUNDS + "\nwait_ns=" + totalNs);
	}
}
