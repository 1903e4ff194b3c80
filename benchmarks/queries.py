"""Time a folder of queries on Tephra and DuckDB, and check the answers.

python benchmarks/queries.py QUERIES DATA
"""

import sys
from pathlib import Path

import timing


def main():
    parser = timing.argument_parser(__doc__)
    parser.add_argument("queries", type=Path, help="a folder of .sql files")
    parser.add_argument("data", type=Path, help="a folder of tables")
    options = parser.parse_args()
    queries = {path.stem: path.read_text() for path in sorted(options.queries.glob("*.sql"))}
    return int(timing.compare(queries, options.data, options) > 0)


if __name__ == "__main__":
    sys.exit(main())
