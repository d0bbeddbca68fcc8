"""Reading and writing files."""

from nextstate.util.files.reading import (
    MAX_RECORD,
    Versioned,
    bad_json,
    read_json,
    read_records,
    read_text,
)
from nextstate.util.files.writing import (
    append_line,
    cache_folder,
    digest,
    replacing,
    replacing_together,
    reporting_writes,
    spaced_json,
    to_json,
    write_bytes,
)

__all__ = ["MAX_RECORD", "Versioned", "bad_json", "read_json", "read_records", "read_text"]
__all__ += ["append_line", "cache_folder", "digest", "replacing", "replacing_together"]
__all__ += ["reporting_writes", "spaced_json", "to_json", "write_bytes"]
