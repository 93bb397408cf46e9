#!/bin/sh
# The `python` of an MPI job's shell command. It starts a script or a module through boot.py, as a script job does.
[ "$1" = -u ] && shift
case "${_ESTIMATORS_WORLD:+rank}:$1" in
  rank:-m | rank:[!-]*.py) exec "$_ESTIMATORS_PYTHON" "${0%/*}/../estimators/boot.py" "$@" ;;
  *) exec "$_ESTIMATORS_PYTHON" "$@" ;;
esac
