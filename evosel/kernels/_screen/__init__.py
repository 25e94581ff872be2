"""The fast Euclidean search: approximate distances first, and exact ones only for near ties."""
