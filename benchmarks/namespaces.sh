#!/usr/bin/env bash
# Check queries through `address=` on a stock Ray cluster of two nodes, each in a network namespace
# of its own. The only link is between the two. Needs root, `ip`, and `ray` on the PATH.
#
#     benchmarks/namespaces.sh QUERIES DATA
set -eu

if [ "${1:-}" != --inside ]; then
    # Everything that starts below ends with the process namespace.
    exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" --inside "$@"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} HOME=$scratch RAY_TMPDIR=$scratch
# Ray skips its query of cloud metadata addresses when this file exists.
echo '{}' >"$HOME/ray_bootstrap_config.yaml"
export RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
RAY_AUTH_TOKEN=$(python -c "import secrets; print(secrets.token_hex(32))")
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN
export DO_NOT_TRACK=1 AWS_EC2_METADATA_DISABLED=true

unshare --net --mount sleep infinity &
other=$!
while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/self/ns/net)" ]; do sleep 0.1; done
there() { nsenter --target $other --net --mount "$@"; }
sleep 0.5
mkdir "$scratch/unshared"
there mount -t tmpfs none "$scratch/unshared"

ip link add head type veth peer name node netns $other
ip address add 10.99.0.1/24 dev head
ip link set head up
ip link set lo up
there ip address add 10.99.0.2/24 dev node
there ip link set node up
there ip link set lo up

# With the variable at 0, Ray would keep to loopback and refuse a second node.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1
size=(--num-cpus 1 --object-store-memory 1000000000)
ray start --head --node-ip-address 10.99.0.1 --include-dashboard false "${size[@]}" >/dev/null
there ray start --address 10.99.0.1:6379 --node-ip-address 10.99.0.2 "${size[@]}" >/dev/null

cp -r "$3/lineitem" "$scratch/unshared"
python - "$2" "$3" "$scratch/unshared/lineitem" <<'PYTHON'
import sys
from pathlib import Path

import engine
from engine.validate.oracle import Oracle
from engine.validate.reference import Reference

wrong, nodes, paths = 0, set(), sorted(Path(sys.argv[1]).glob("*.sql"))
with engine.connect(address="10.99.0.1:6379") as con:
    con.register_dir(sys.argv[2])
    oracle = Oracle(con.session.catalog, plain=True)
    for path in paths:
        result = con.sql(sql := path.read_text())
        fault = Reference(oracle, sql, con.session.bind(sql)).difference(result.to_arrow())
        nodes |= {task.node for task in result.profile.tasks}
        wrong += bool(fault)
        print(path.stem, fault or "right", flush=True)
    con.register("unshared", sys.argv[3])
    try:
        con.sql("SELECT sum(l_tax) FROM unshared").to_arrow()
        sys.exit("a node read files that it cannot see")
    except engine.StorageError as error:
        print(f"with files that one node cannot see: {error}")
print(f"{len(paths) - wrong} of {len(paths)} right, on {len(nodes)} nodes")
sys.exit(int(wrong > 0 or len(nodes) != 2))
PYTHON
