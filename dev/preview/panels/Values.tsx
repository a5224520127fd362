import {
  getDisplayValueAlignmentFactors,
  getFieldDisplayValues,
  type PanelProps,
  type ReduceDataOptions,
} from '@grafana/data';
import {
  BarGaugeDisplayMode,
  type BarGaugeNamePlacement,
  type BarGaugeValueMode,
  VizOrientation,
  type VizTextDisplayOptions,
} from '@grafana/schema';
import {
  BarGauge,
  BigValue,
  BigValueColorMode,
  BigValueGraphMode,
  type BigValueJustifyMode,
  BigValueTextMode,
  useTheme2,
  VizRepeater,
} from '@grafana/ui';
import type { ComponentProps } from 'react';
import { NoData } from './NoData';

interface Options {
  reduceOptions?: ReduceDataOptions;
  orientation?: VizOrientation;
  text?: VizTextDisplayOptions;
  colorMode?: BigValueColorMode;
  graphMode?: BigValueGraphMode;
  justifyMode?: BigValueJustifyMode;
  textMode?: BigValueTextMode;
  wideLayout?: boolean;
  displayMode?: BarGaugeDisplayMode;
  valueMode?: BarGaugeValueMode;
  namePlacement?: BarGaugeNamePlacement;
  showUnfilled?: boolean;
}

type Repeater = typeof VizRepeater<
  ReturnType<typeof getFieldDisplayValues>[number],
  ReturnType<typeof getDisplayValueAlignmentFactors>
>;

/** One small picture for each value that the frames reduce to. */
function Repeated(props: PanelProps<Options> & Pick<ComponentProps<Repeater>, 'renderValue' | 'itemSpacing'>) {
  const { data, options, fieldConfig, replaceVariables, timeZone } = props;
  const theme = useTheme2();
  if (data.series.every((frame) => frame.length === 0)) {
    return <NoData {...props} />;
  }
  const values = getFieldDisplayValues({
    data: data.series,
    reduceOptions: { calcs: ['lastNotNull'], ...options.reduceOptions },
    sparkline: options.graphMode !== BigValueGraphMode.None,
    fieldConfig,
    replaceVariables,
    theme,
    timeZone,
  });
  return (
    <VizRepeater
      {...props}
      source={data}
      autoGrid
      orientation={options.orientation ?? VizOrientation.Auto}
      getValues={() => values}
      getAlignmentFactors={getDisplayValueAlignmentFactors}
    />
  );
}

export function StatPanel(props: PanelProps<Options>) {
  const theme = useTheme2();
  const { colorMode = BigValueColorMode.Value, graphMode = BigValueGraphMode.Area, ...options } = props.options;
  return (
    <Repeated
      {...props}
      itemSpacing={3}
      renderValue={({ value, ...layout }) => (
        <BigValue
          {...layout}
          {...options}
          theme={theme}
          value={value.display}
          sparkline={value.sparkline && { ...value.sparkline, timeRange: props.timeRange }}
          colorMode={colorMode}
          graphMode={graphMode}
          textMode={options.textMode ?? BigValueTextMode.Auto}
          disableWideLayout={options.wideLayout === false}
        />
      )}
    />
  );
}

export function BarGaugePanel(props: PanelProps<Options>) {
  const theme = useTheme2();
  const {
    displayMode = BarGaugeDisplayMode.Gradient,
    showUnfilled = true,
    valueMode,
    namePlacement,
    text,
  } = props.options;
  return (
    <Repeated
      {...props}
      itemSpacing={8}
      renderValue={({ value, ...layout }) => (
        <BarGauge
          {...layout}
          {...{ theme, displayMode, showUnfilled, namePlacement, text }}
          value={value.display}
          field={value.field}
          display={value.view?.getFieldDisplayProcessor(value.colIndex ?? 0)}
          valueDisplayMode={valueMode}
        />
      )}
    />
  );
}
