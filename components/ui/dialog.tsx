"use client";

import { clsx } from "clsx";
import { Pencil, X } from "lucide-react";
import { Dialog as Primitive } from "radix-ui";
import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from "react";
import { AdminOnly } from "../session/role.tsx";
import { Button } from "./button.tsx";

interface DialogProps {
  title: string;
  description: ReactNode;
  wide?: boolean;
  /** A click outside does not close the dialog. For content that would be lost. */
  sticky?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** Focuses `opener`, or `<main>` if it was removed, as the button of a deleted row is. */
function restoreFocus(opener: Element | null): void {
  if (document.activeElement !== document.body) return;
  const target = opener?.isConnected ? opener : document.querySelector("main");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/** Open while it is mounted. Focus then returns to the element that had it before. */
export function Dialog({
  title,
  description,
  wide,
  sticky,
  onClose,
  children,
}: DialogProps): ReactNode {
  const [opener] = useState(() => globalThis.document?.activeElement);
  return (
    <Primitive.Root open onOpenChange={onClose}>
      <Primitive.Portal>
        {/* Radix's overlay adds a style element that the content security policy blocks. */}
        <div className="pointer-events-auto fixed inset-0 z-40 grid items-start justify-items-center overflow-y-auto bg-scrim p-3 sm:pt-[10vh]">
          <Primitive.Content
            onInteractOutside={(event) => sticky && event.preventDefault()}
            onCloseAutoFocus={() => restoreFocus(opener)}
            className={clsx(
              "relative w-full min-w-0 rounded-xl border bg-surface p-5 shadow-xl",
              wide ? "max-w-3xl" : "max-w-lg",
            )}
          >
            <Primitive.Title className="wrap-anywhere pr-8 font-semibold text-base">
              {title}
            </Primitive.Title>
            <Primitive.Description className="wrap-anywhere mt-1 mb-4 text-muted">
              {description}
            </Primitive.Description>
            {children}
            <Primitive.Close asChild>
              <Button
                variant="ghost"
                size="icon"
                aria-label="Close"
                className="absolute top-4 right-4"
              >
                <X />
              </Button>
            </Primitive.Close>
          </Primitive.Content>
        </div>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

interface DialogButtonProps extends ComponentProps<typeof Button> {
  dialog: (close: () => void) => ReactNode;
}

/** Opens a dialog that changes something, so only an admin sees it. */
export function DialogButton({ dialog, ...button }: DialogButtonProps): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  const trigger = useRef<HTMLButtonElement>(null);

  // A dialog that replaced another has no reference to the button that opened the first.
  useEffect(() => (isOpen ? () => trigger.current?.focus() : undefined), [isOpen]);

  return (
    <AdminOnly>
      <Button ref={trigger} aria-haspopup="dialog" {...button} onClick={() => setIsOpen(true)} />
      {isOpen && dialog(() => setIsOpen(false))}
    </AdminOnly>
  );
}

export function EditButton({ name, dialog }: DialogButtonProps & { name: string }): ReactNode {
  return (
    <DialogButton variant="ghost" size="icon" aria-label={`Edit ${name}`} dialog={dialog}>
      <Pencil />
    </DialogButton>
  );
}
