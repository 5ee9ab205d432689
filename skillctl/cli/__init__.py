"""The command line: parse, call one operation, render. The only code that prints or prompts."""
