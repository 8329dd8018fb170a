"""One frame's way through prediction, in order.

load        opens a model file in the runtime that suits it
inputs      finds images and videos, and reads them a frame at a time
stream      overlaps reading, finding and writing
model       scales a frame, and hands it to its task; `polarity` notices dark targets
preprocess  feeds a frame or a tile to the network
targets     makes blobs of an infrared model's map
boxes       decodes a detector's boxes; `merging` joins those of several tiles
results     what was found
writers     masks, overlays and JSON; `coco_ids` numbers them as a user's file does
"""
