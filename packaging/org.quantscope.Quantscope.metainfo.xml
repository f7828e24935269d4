<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.quantscope.Quantscope</id>
  <name>Quantscope</name>
  <summary>Quantize ONNX models layer by layer and see the error live</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      Quantscope makes a float ONNX model smaller or faster. It shows which layers need their bits, and
      measures the model's output error in ONNX Runtime after each change.
    </p>
    <ul>
      <li>Weights from 1 to 16 bits, and calibrated 8-bit or 16-bit activations</li>
      <li>A search for the smallest model within a size or an error limit</li>
      <li>Exports that are reopened, run and compared with the float model</li>
      <li>PDF and CSV reports, and a command line for scripts</li>
    </ul>
  </description>
  <launchable type="desktop-id">quantscope.desktop</launchable>
  <provides>
    <binary>quantscope</binary>
    <mediatype>application/x-onnx</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
