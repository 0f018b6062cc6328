"""The limits that keep a small YAML file with aliases from standing for a huge one."""

MAX_VALUES = 100_000
MAX_CHARACTERS = 16 * 2**20
TOO_LARGE = (
    f"holds more than {MAX_VALUES:,} values or {MAX_CHARACTERS // 2**20} MiB of text "
    "once its aliases are expanded"
)
