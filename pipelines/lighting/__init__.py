"""Light on the host: rules, whole-world relighting, and checks against stored light."""
