"""Commands that look after the whole archive: upgrades, forgetting, garbage and health."""
