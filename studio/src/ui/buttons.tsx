import type { LucideIcon } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import * as Aria from "react-aria-components";

type Look = { variant?: "primary" | "danger" | "quiet"; small?: boolean; icon?: LucideIcon; children?: ReactNode };
type Pressable = Omit<Aria.ButtonProps, "children" | "className">;

const classOf = ({ variant, small }: Look) => `button ${variant ?? ""} ${small ? "compact" : ""}`;

export function Button({ variant, small, icon: Icon, children, ...props }: Look & Pressable) {
  return (
    <Aria.Button {...props} className={classOf({ variant, small })}>
      {Icon && <Icon aria-hidden size={16} />}
      {children}
    </Aria.Button>
  );
}

/** `href` is one of the studio's paths, such as "/settings". */
export function LinkButton({ href, icon: Icon, children, ...look }: Look & { href: string }) {
  return (
    <Aria.Link href={href} className={classOf(look)}>
      {Icon && <Icon aria-hidden size={16} />}
      {children}
    </Aria.Link>
  );
}

export function IconButton({ label, icon: Icon, ...props }: { label: string; icon: LucideIcon } & Pressable) {
  return (
    <Tip text={label}>
      <Aria.Button {...props} aria-label={label} className="button quiet icon">
        <Icon aria-hidden size={17} />
      </Aria.Button>
    </Tip>
  );
}

export function Tip({ text, children }: { text: ReactNode; children: ReactElement }) {
  return (
    <Aria.TooltipTrigger delay={500}>
      {children}
      <Aria.Tooltip className="tooltip" offset={6}>
        {text}
      </Aria.Tooltip>
    </Aria.TooltipTrigger>
  );
}

export type Choice = { label: string; icon?: LucideIcon; isDanger?: boolean; onAction: () => void };

/** `children` is the button that opens it. A choice that is `false` is left out. */
export function Menu({ choices, children }: { choices: (Choice | false)[]; children: ReactElement }) {
  return (
    <Aria.MenuTrigger>
      {children}
      <Aria.Popover className="popover" placement="bottom end">
        <Aria.Menu className="options">
          {choices
            .filter((choice) => choice !== false)
            .map(({ label, icon: Icon, isDanger, onAction }) => (
              <Aria.MenuItem
                key={label}
                textValue={label}
                className={`option ${isDanger ? "danger" : ""}`}
                onAction={onAction}
              >
                {Icon && <Icon aria-hidden size={16} />}
                {label}
              </Aria.MenuItem>
            ))}
        </Aria.Menu>
      </Aria.Popover>
    </Aria.MenuTrigger>
  );
}
