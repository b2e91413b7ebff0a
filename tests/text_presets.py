"""Small settings for each preset that reads text."""

SMALL_TEXT_PRESETS = {
    "indexed": {"rows": 1024},
    "sparse": {"dim": 4000},
    "dense": {"dim": 2000},
    "segmented": {"dim": 2000},
    "ghrr-text": {"dim": 128},
}
