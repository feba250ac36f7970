#!/bin/sh
# Stands in for a program of this name while a CI's preparation steps run in the sandbox.
# The dependencies are installed and the servers are running, so only what is left gets done.
name=${0##*/}

without_options() {
  while [ "${1#-}" != "$1" ]; do
    case " $TESTWRIGHT_VALUED " in *" $1 "*) shift ;; esac
    shift
  done
  [ $# = 0 ] || exec "$@"
}

the_real_one() {
  exec "$(PATH=${PATH#*"${0%/*}":} command -v "$name")" "$@"
}

case $name in
  sudo) without_options "$@" ;;
  python*) case " $TESTWRIGHT_SKIPPED " in *" $2 "*) [ "$1" = -m ] && exit ;; esac; the_real_one "$@" ;;
  npm | yarn | pnpm | bun) case $1 in '' | ci | i | install | add | -*) ;; *) the_real_one "$@" ;; esac ;;
  *) case " $TESTWRIGHT_SKIPPED " in *" $name "*) exit ;; esac; [ "$1" != run ] || { shift; without_options "$@"; } ;;
esac
