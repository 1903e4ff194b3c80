"""Options for object stores. Secrets are never settings, since settings can be listed."""

from engine.settings.definition import Setting

S3_ENDPOINT = Setting(
    "s3.endpoint", "", "The URL of an S3-compatible server. Empty means AWS_ENDPOINT_URL, or AWS."
)
S3_REGION = Setting(
    "s3.region", "", "The region of the buckets. Empty means AWS_REGION, or the AWS profile's."
)
S3_ANONYMOUS = Setting("s3.anonymous", False, "Read public buckets without credentials.")
