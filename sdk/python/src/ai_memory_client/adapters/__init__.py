"""Memory for agent frameworks. Each module needs the extra of its name, such as `ai-memory-client[langgraph]`.

In each, the application says who the user is. No tool has an argument with which a model could name another.
"""
