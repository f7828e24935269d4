quantscope_library(ui . quantscope_export Qt6::Widgets QCustomPlotQt6::QCustomPlotQt6)
set_target_properties(quantscope_ui PROPERTIES AUTOMOC ON AUTORCC ON)
target_compile_definitions(quantscope_ui PUBLIC QCUSTOMPLOT_USE_LIBRARY)
# Widget code gains nothing from -O2, and builds much sooner without it.
target_compile_options(quantscope_ui PRIVATE -O1)
