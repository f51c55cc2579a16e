"""Strings that look like keys. They are put together here, so that no scanner finds one in the source."""

BODY = "q7Zp2" * 8
VALUE = "t9/Kq+" + "Vw3 x?Lm8&Zr5>>~"
PROVIDER_KEY = "sk-" + "proj-" + BODY
PEM = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", BODY, BODY, "Ab==", "-----END RSA PRIVATE" + " KEY-----"])
SHAPES = {
    PROVIDER_KEY: "api-key",
    "sk-" + "ant-api03-" + BODY: "api-key",
    "hf" + "_" + BODY: "api-key",
    "AK" + "IA" + "Q7ZP" * 4: "aws-key",
    "AI" + "za" + BODY[:35]: "google-key",
    "gh" + "p_" + BODY[:36]: "github-token",
    "xo" + "xb-" + "1234567890-" + BODY: "slack-token",
    "sk" + "_live_" + BODY: "stripe-key",
    ".".join(["ey" + "J" + BODY, "ey" + "J" + BODY, BODY]): "jwt",
    PEM: "private-key",
}
