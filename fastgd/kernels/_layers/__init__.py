"""The forward and backward pass of one tile of samples through a model's layers.

``work.units`` holds a block for each layer, with a row of ``stride`` values for each unit. The backward pass
overwrites each layer's input with the loss's gradient with respect to that input. A tile is padded to whole
vectors. In the padding, the values are finite and the gradients are zero.
"""
