"""What every layer uses: errors, file output, settings, the engine registry and progress."""
