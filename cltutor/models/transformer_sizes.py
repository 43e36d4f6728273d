"""The character transformer's sizes. Unlike its other modules, this does not import onnx."""

LAYER_COUNT = 2
HEAD_COUNT = 4
HEAD_SIZE = 16
WIDTH = HEAD_COUNT * HEAD_SIZE  # the features of one token
MLP_WIDTH = 4 * WIDTH
CONTEXT_LENGTH = 128  # the positions that have an embedding
MAX_TEXT_LENGTH = CONTEXT_LENGTH - 1  # the start token takes one position
