#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Real servers under load, from a plain attach. Each test starts its own, with its data on a disk
# and no address that another machine can reach. The tests tagged "short" run in CI.

load ../system/helpers

setup() {
	need_root
	common_setup
	DATA=$(mktemp -d /var/tmp/splat-server.XXXXXX)
	chmod 777 "$DATA"
}

teardown() {
	[[ -n ${BATS_TEST_COMPLETED-} ]] || head -n 40 splat.out || true
	[[ -z ${SERVER-} ]] || { kill -"${STOP_SIGNAL:-TERM}" "$SERVER" && eventually has_ended "$SERVER"; }
	common_teardown
	rm -rf "$DATA"
}

# look ARG...: attaches to the server for two seconds.
look() {
	start_splat -q -d 2 -p "$SERVER" "$@"
	finish_splat
}

# The first row of the table, which follows the line of column names.
first_row() { sed -nE '/ total +avg .*(lock|class)$/ { n; p; q }' splat.out; }

assert_first_row() { [[ $(first_row) =~ $1 ]] || fail "the first row is not $1:" "$(first_row)"; }
assert_says() { grep -qE "$1" "${2:-splat.out}" || fail "splat did not say: $1"; }

# The first row's total wait, in whole milliseconds.
first_total_ms() {
	first_row | grep -oE -m1 '[0-9.]+m?s ' | awk 'NR == 1 { printf "%d\n", /ms/ ? $1 : $1 * 1000 }'
}

# --- PostgreSQL

sql() { psql -XAtq "$@"; }

start_postgresql() {
	local programs=(/usr/lib/postgresql/*/bin) as=(setpriv --reuid postgres --regid postgres --clear-groups)
	need_command psql pgbench
	export PGHOST=$DATA PGUSER=postgres PGDATABASE=postgres
	env -C / "${as[@]}" "${programs[-1]}/initdb" --no-sync "$DATA/data" >server.log
	background env -C / "${as[@]}" "${programs[-1]}/postgres" -D "$DATA/data" -k "$DATA" -h '' 2>>server.log
	SERVER=$PID STOP_SIGNAL=QUIT
	eventually pg_isready -q
}

has_backends() { [[ $(sql -c "select count(*) >= $1 from pg_stat_activity where $2") == t ]]; }

# bats test_tags=short
@test "PostgreSQL: commits queue for one LWLock in XLogFlush, as pg_stat_activity says" {
	start_postgresql
	pgbench -iq 2>>server.log
	background pgbench -n -N -c 16 -T "$PATIENCE" >load.out 2>&1
	eventually has_backends 16 "application_name = 'pgbench'"
	start_splat -q -d 2 -p "$SERVER" --children
	for _ in {1..100}; do
		echo "select wait_event from pg_stat_activity where wait_event_type = 'LWLock';" \
			'select pg_sleep(0.015) \gset'
	done | sql >samples
	finish_splat
	assert_first_row 'LWLock, in XLogFlush'
	[[ $(sort samples | uniq -c | sort -rn | awk '{ print $2; exit }') == WALWrite ]]
	# Each of the server's 100 samples stands for a hundredth of splat's 2000 ms.
	local sampled_ms=$(($(grep -c WALWrite samples) * 20)) total_ms
	total_ms=$(first_total_ms)
	((total_ms < 3 * sampled_ms && sampled_ms < 3 * total_ms)) ||
		fail "splat has $total_ms ms, and the server's samples $sampled_ms ms"
	look
	assert_says 'leaving out .* --children' splat.err
}

@test "PostgreSQL: a threshold catches the wait for a table, and no idle backend" {
	start_postgresql
	sql -c 'create table ledger (amount int)'
	start_splat -q -p "$SERVER" --children --threshold 300ms
	background psql -Xq -c 'begin; lock table ledger; select pg_sleep(2); commit' >holder.out
	eventually has_backends 1 "wait_event = 'PgSleep'"
	background psql -Xq -c 'select * from ledger' >waiter.out
	eventually has_backends 1 "wait_event_type = 'Lock'"
	local waiter
	waiter=$(sql -c "select pid from pg_stat_activity where wait_event_type = 'Lock'")
	finish_splat 2
	assert_says "^## postgres \($waiter\) .* heavyweight lock, in LockRelationOid"
}

@test "PostgreSQL: hang finds a wait for a table that is under way, and an attach points to it" {
	start_postgresql
	sql -c 'create table ledger (amount int)'
	background psql -Xq -c "begin; lock table ledger; select pg_sleep($PATIENCE)" >holder.out 2>&1
	eventually has_backends 1 "wait_event = 'PgSleep'"
	background psql -Xq -c 'select * from ledger' >waiter.out 2>&1
	eventually has_backends 1 "wait_event_type = 'Lock'"
	"$SPLAT" hang -p "$SERVER" --children >splat.out
	assert_says 'heavyweight lock, in LockRelationOid'
	look --children
	grep -q 'splat hang --children' splat.err
	run ! grep 'No contention' splat.out
}

# --- MariaDB

mysql() { mariadb --no-defaults -S "$DATA/socket" -BN "$@"; }

start_mariadb() {
	need_command mariadb sysbench
	mariadb-install-db --no-defaults --datadir="$DATA/data" --user=root --skip-test-db \
		--innodb-log-file-size=16M >server.log
	background /usr/sbin/mariadbd --no-defaults --datadir="$DATA/data" --user=root \
		--innodb-log-file-size=16M --socket="$DATA/socket" --skip-networking \
		--skip-grant-tables "$@" 2>>server.log
	SERVER=$PID STOP_SIGNAL=KILL
	eventually mysql -e 'create database sbtest' 2>>server.log
	SYSBENCH=(sysbench oltp_update_non_index --db-driver=mysql --mysql-socket="$DATA/socket" --table-size=2000)
	"${SYSBENCH[@]}" prepare >>server.log
}

has_connections() {
	(($(mysql -e "select count(*) from information_schema.processlist where $2") >= $1))
}

@test "MariaDB: with sync_binlog=1 commits wait for mysql_bin_log, whose holder is in fdatasync" {
	start_mariadb --log-bin=binlog --sync-binlog=1 --innodb-flush-log-at-trx-commit=2
	background "${SYSBENCH[@]}" --threads=8 --time="$PATIENCE" run >load.out
	eventually has_connections 8 "db = 'sbtest'"
	look --analyze
	assert_first_row mysql_bin_log
	sed -n '/^## mysql_bin_log.* over the whole run/,/^$/p' splat.out >causes
	assert_says 'fdatasync' causes
}

@test "MariaDB: the preload engine counts in the running server, which serves on" {
	[[ $(uname -m) == x86_64 ]] || skip "only x86-64 can do this"
	start_mariadb --innodb-flush-log-at-trx-commit=2
	background "${SYSBENCH[@]}" --threads=8 --time="$PATIENCE" run >load.out
	eventually has_connections 8 "db = 'sbtest'"
	for _ in 1 2; do
		look --engine preload --rows 0
		assert_says ' preload .* 0 lost'
		assert_says '^ +[1-9][0-9]{2,} .* in MDL_'
	done
	has_connections 8 "db = 'sbtest'"
}

@test "MariaDB: InnoDB's latches are one class" {
	start_mariadb --innodb-flush-log-at-trx-commit=2
	background "${SYSBENCH[@]}" --threads=32 --time="$PATIENCE" run >load.out
	eventually has_connections 32 "db = 'sbtest'"
	look --by class
	assert_says 'InnoDB latch'
}

# bats test_tags=short
@test "MariaDB: a threshold catches the LOCK TABLES stall, and no idle background thread" {
	start_mariadb
	start_splat -q -p "$SERVER" --threshold 300ms
	sleep 1
	! has_ended "$SPLAT_PID" || fail 'an idle thread has passed the threshold' || return
	background mariadb --no-defaults -S "$DATA/socket" sbtest \
		-e 'lock tables sbtest1 write; do sleep(1); unlock tables'
	eventually has_connections 1 "state = 'User sleep'"
	background mariadb --no-defaults -S "$DATA/socket" sbtest -e 'select count(*) from sbtest1' >waiter.out
	eventually has_connections 1 "state = 'Waiting for table metadata lock'"
	finish_splat 2
	assert_says '^## mariadbd .* for metadata lock.*: over the 300 ms threshold'
	assert_says 'Item_func_sleep::val_int'
	run ! grep 'cut short' splat.out
}

# --- RocksDB

# read_randomly SHARD_BITS
read_randomly() {
	need_command db_bench
	db_bench --db="$DATA/data" --benchmarks=fillseq,flush --num=20000 >server.log 2>&1
	background db_bench --db="$DATA/data" --use_existing_db --benchmarks=readrandom --num=20000 \
		--threads=8 --duration="$PATIENCE" --cache_numshardbits="$1" >load.out 2>load.err
	SERVER=$PID STOP_SIGNAL=KILL
	eventually grep -q finished load.err
}

# bats test_tags=short
@test "RocksDB: one shard of the cache is waited for in LRUCacheShard" {
	read_randomly 0
	look
	assert_first_row 'LRUCacheShard::'
}

@test "RocksDB: 64 shards are one class" {
	read_randomly 6
	look --by class
	assert_first_row '^ +([3-5][0-9]|6[0-4]) .*LRUCacheShard::'
}

# --- memcached

@test "memcached: with a debug file, a lock is an element of its array" {
	MEMCACHED_PORT_FILENAME=$DATA/port background "$BUILD/servers/memcached" \
		-l 127.0.0.1 -p -1 -U 0 -t 4 -u root
	SERVER=$PID
	eventually grep -qs '^TCP INET:' "$DATA/port"
	background "$BUILD/bench/cache_client" "$(sed -n 's/^TCP INET: //p' "$DATA/port")" \
		$((PATIENCE * 1000)) 0 >load.out 2>&1
	look --rows 0
	assert_says 'lru_locks\[[0-9]+\]'
	run ! grep 'lru_locks+' splat.out
}
