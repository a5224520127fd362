import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { ClipboardButton, useStyles2 } from '@grafana/ui';

/** SQL to read and copy. */
export function Sql({ children }: { children: string }) {
  return (
    <div className={useStyles2(style)}>
      <pre>{children}</pre>
      <ClipboardButton size="sm" variant="secondary" icon="copy" getText={() => children}>
        Copy
      </ClipboardButton>
    </div>
  );
}

const style = (theme: GrafanaTheme2) =>
  css({
    position: 'relative',
    pre: {
      margin: 0,
      padding: theme.spacing(1, 10, 1, 1),
      maxHeight: 320,
      whiteSpace: 'pre-wrap',
      wordBreak: 'normal',
    },
    button: { position: 'absolute', top: theme.spacing(1), right: theme.spacing(2) },
  });
