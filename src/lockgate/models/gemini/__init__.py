"""The Gemini API's generateContent protocol."""
