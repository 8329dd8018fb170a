#!/usr/bin/env bash
# On several nodes, run it on each with NNODES, NODE_RANK and MASTER_ADDR set.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG PROCESSES [options of mmir train]" >&2; exit 2; }

exec "${PYTHON:-python}" -m torch.distributed.run --nproc_per_node "$2" \
  --nnodes "${NNODES:-1}" --node_rank "${NODE_RANK:-0}" \
  --master_addr "${MASTER_ADDR:-127.0.0.1}" --master_port "${PORT:-29500}" \
  "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"
