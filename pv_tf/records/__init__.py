"""The TFRecord schema, its manifest and the tf.data pipeline."""
