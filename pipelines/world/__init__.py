"""The world on the host: its blocks, sections and public face."""
