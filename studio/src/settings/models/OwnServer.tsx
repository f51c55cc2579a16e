/** No login may say where prompts go, so the addresses of models are the operator's to set. */
export function OwnServer() {
  return (
    <p className="muted small">
      For an OpenAI-compatible server of your own, set <code>OPENAI_BASE_URL</code> before <code>lockgate serve</code>,
      and choose its model under OpenAI in Settings. Ollama is sought on the server's machine, or at{" "}
      <code>OLLAMA_HOST</code>.
    </p>
  );
}
