"""Every job on saved worlds, a region at a time: workers, journal, locks and stages."""
