"""One tile of samples through a model's layers, forward and back.

``work.units`` holds a block for each layer, with a row of ``stride`` values for each unit. The backward pass
overwrites each layer's input with the loss's derivative by it. A tile is padded to whole vectors: there the
values are finite, and the derivatives are zero.
"""
