"""DeepSeek Harness: its patch file, the rows that we put there, and the plugin."""
