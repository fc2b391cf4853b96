"""Draws random Caffe nets and has Caffe answer. Runs on Python 3.6, which Caffe's builds come with."""
