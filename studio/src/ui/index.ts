/** The parts that every page is made of. `Markdown` is imported by itself, since it is large. */

import "./ui.css";

export * from "./buttons";
export * from "./dialogs";
export * from "./fields";
export * from "./format";
export * from "./layout";
export * from "./states";
export * from "./text";
export * from "./toasts";
