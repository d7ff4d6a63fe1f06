"""What asv tracks from commit to commit. It imports every module here, so pytest and peers stay out."""
