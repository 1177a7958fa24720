"""From the files people have to clean, canonical, tokenised text."""
