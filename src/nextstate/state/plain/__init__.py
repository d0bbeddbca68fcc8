"""The shapes of logs and live worlds, whose states are plain JSON values."""
