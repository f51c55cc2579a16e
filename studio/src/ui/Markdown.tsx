import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Fallible } from "./Fallible";

const PLUGINS = [remarkGfm];
const LIVE = /^(https?:\/\/|mailto:)/i;
const NESTED = /^(?:[ \t]*(?:>|(?:[-+*]|\d+[.)])[ \t])){32}/m;
const MARKS = /[*~[\]]|\b_|_\b/g;
const MOST_MARKS = 2000;

/** The parser takes seconds over a few thousand nested marks, and then runs out of stack. */
const isTangled = (text: string) =>
  NESTED.test(text) || text.split("\n\n").some((block) => (block.match(MARKS)?.length ?? 0) > MOST_MARKS);

/** Its words can name one site and its address another, so it says where it leads. A phone shows no title. */
function Link({ href = "", children }: { href?: string; children?: ReactNode }) {
  const url = LIVE.test(href) && URL.parse(href);
  if (!url) return children;
  const place = url.host || url.pathname;
  const isTold = children === place || (children === href && href.startsWith(url.origin) && !url.username);
  return (
    <>
      <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer nofollow">
        <bdi>{children}</bdi>
      </a>
      {!isTold && (
        <span className="muted">
          {" "}
          <bdo dir="ltr">({place})</bdo>
        </span>
      )}
    </>
  );
}

const PARTS: Components = {
  // Loading an image would send its address, and any data in that, to whoever the text names.
  img: ({ alt }) => <span className="muted">[image{alt ? `: ${alt}` : ""}]</span>,
  a: Link,
  input: ({ checked }) => <span>{checked ? "☑" : "☐"}</span>,
  h1: "h3",
  h2: "h3",
};

/** A model's or a note's Markdown. HTML in it is shown as text, and it loads nothing. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const plain = <p className="markdown-plain">{text}</p>;
  return (
    <div className="markdown">
      {isTangled(text) ? (
        plain
      ) : (
        <Fallible subject={text} fallback={() => plain}>
          <ReactMarkdown remarkPlugins={PLUGINS} components={PARTS}>
            {text}
          </ReactMarkdown>
        </Fallible>
      )}
    </div>
  );
});
