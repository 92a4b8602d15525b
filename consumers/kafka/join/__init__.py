"""`streamnb join`: gives each event the label that comes for it later.

Events and feedback are copied into one topic, the join log, which is partitioned by id. What waits
for a label is a function of that log, so local disk holds only a cache.
"""
