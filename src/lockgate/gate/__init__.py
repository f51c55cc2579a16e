"""The one gate that every effect passes: tools, labels, the decision, approvals and limits."""
