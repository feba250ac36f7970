#!/bin/sh
# `data.sh save NAME` remembers the servers' data, and `data.sh restore NAME` puts it back.
mark=/tmp/testwright-servers/mark-$2
copy="testwright:$2:"

sql() { psql -qAtX -v ON_ERROR_STOP=1 -h /tmp -p "$TESTWRIGHT_POSTGRES_PORT" -U postgres template1; }
redis() { "$TESTWRIGHT_REDIS_CLIENT" -p "$TESTWRIGHT_REDIS_PORT" "$@"; }
# Every transaction that writes raises this number, even one that is rolled back.
writes() { echo 'select txid_snapshot_xmax(txid_current_snapshot())' | sql; }
copies="from pg_database where starts_with(datname, '$copy')"
originals="from pg_database where not datistemplate and not starts_with(datname, 'testwright:')"

if [ "$1" = save ]; then
  rm -f "$mark" "$mark-redis"
  [ -z "$TESTWRIGHT_REDIS_PORT" ] || redis info keyspace | grep -q keys= || touch "$mark-redis"
  [ -n "$TESTWRIGHT_POSTGRES_PORT" ] || exit 0
  # A connection that was opened as the tests loaded would not outlast a restore.
  others="select 1 from pg_stat_activity where backend_type = 'client backend' and datname != 'template1'"
  [ -z "$(echo "$others" | sql)" ] && sql <<END && writes > "$mark"
select format('drop database %I', datname) $copies \\gexec
select format('create database %I template %I', '$copy' || datname, datname) $originals \\gexec
END
else
  [ ! -e "$mark-redis" ] || redis flushall
  [ -e "$mark" ] && [ "$(writes)" != "$(cat "$mark")" ] && sql <<END && writes > "$mark"
select format('drop database %I with (force)', datname) $originals \\gexec
select format('create database %I template %I', substr(datname, length('$copy') + 1), datname) $copies \\gexec
END
fi
