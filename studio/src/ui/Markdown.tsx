import { memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

const PLUGINS = [remarkGfm];
const LIVE = /^(https?:\/\/|mailto:)/i;

const PARTS: Components = {
  // Loading an image would send its address, and any data in that, to whoever the text names.
  img: ({ alt }) => <span className="muted">[image{alt ? `: ${alt}` : ""}]</span>,
  a: ({ href, children }) =>
    href && LIVE.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
        {children}
      </a>
    ) : (
      children
    ),
  input: ({ checked }) => <span>{checked ? "☑" : "☐"}</span>,
  h1: "h3",
  h2: "h3",
};

/** A model's or a note's Markdown. HTML in it is shown as text, and it loads nothing. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={PLUGINS} components={PARTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
