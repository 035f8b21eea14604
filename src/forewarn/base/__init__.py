"""What every layer needs: errors, time, progress, threads and files."""
