#include "cdp/passed.h"

#include "base/memory.h"
#include "base/text.h"

/* Before adding a name, ask whether the method or any of its parameters can reach the network,
 * files, hidden cookies, secrets, the video or the log's observer around the policy. If so, it
 * needs a rule in rules.c instead. */
// clang-format off
static const struct {
    const char *domain, *names;
} passed[] = {
    {"Accessibility",
     "disable enable getAXNodeAndAncestors getChildAXNodes getFullAXTree getPartialAXTree "
     "getRootAXNode queryAXTree"},
    {"Ads", "getAdMetrics getAdScripts"},
    {"Animation",
     "disable enable getCurrentTime getPlaybackRate releaseAnimations resolveAnimation "
     "seekAnimations setPaused setPlaybackRate setTiming"},
    {"Audits", "checkFormsIssues disable enable getEncodedResponse"},
    {"Autofill", "disable enable setAddresses trigger"},
    {"BackgroundService", "clearEvents setRecording startObserving stopObserving"},
    {"BluetoothEmulation",
     "addCharacteristic addDescriptor addService disable enable removeCharacteristic "
     "removeDescriptor removeService setSimulatedCentralState simulateAdvertisement "
     "simulateCharacteristicOperationResponse simulateDescriptorOperationResponse "
     "simulateGATTDisconnection simulateGATTOperationResponse simulatePreconnectedPeripheral"},
    {"Browser",
     "cancelDownload getGlobalPrivacyControl getHistogram getHistograms getVersion "
     "getWindowBounds getWindowForTarget grantPermissions resetPermissions setContentsSize "
     "setGlobalPrivacyControl setPermission setWindowBounds"},
    {"CacheStorage",
     "deleteCache deleteEntry requestCacheNames requestCachedResponse requestEntries"},
    {"Console", "clearMessages disable enable"},
    {"CrashReportContext", "getEntries"},
    {"CSS",
     "addRule collectClassNames createStyleSheet disable enable forcePseudoState "
     "forceStartingStyle getAnimatedStylesForNode getBackgroundColors getComputedStyleForNode "
     "getEnvironmentVariables getInlineStylesForNode getLayersForNode getLocationForSelector "
     "getLonghandProperties getMatchedStylesForNode getMediaQueries getPlatformFontsForNode "
     "getStyleSheetText resolveValues setContainerQueryConditionText setContainerQueryText "
     "setEffectivePropertyValueForNode setKeyframeKey setLocalFontsEnabled setMediaText "
     "setNavigationText setPropertyRulePropertyName setRuleSelector setScopeText "
     "setStyleSheetText setStyleTexts setSupportsText startRuleUsageTracking "
     "stopRuleUsageTracking takeComputedStyleUpdates takeCoverageDelta trackComputedStyleUpdates "
     "trackComputedStyleUpdatesForNode"},
    {"Debugger",
     "continueToLocation disable disassembleWasmModule enable evaluateOnCallFrame "
     "getPossibleBreakpoints getScriptSource getStackTrace getWasmBytecode "
     "nextWasmDisassemblyChunk pause pauseOnAsyncCall removeBreakpoint restartFrame resume "
     "searchInContent setAsyncCallStackDepth setBlackboxExecutionContexts setBlackboxPatterns "
     "setBlackboxedRanges setBreakpoint setBreakpointByUrl setBreakpointOnFunctionCall "
     "setBreakpointsActive setInstrumentationBreakpoint setPauseOnExceptions setReturnValue "
     "setScriptSource setSkipAllPauses setVariableValue stepInto stepOut stepOver"},
    {"DeviceAccess", "cancelPrompt disable enable selectPrompt"},
    {"DeviceOrientation", "clearDeviceOrientationOverride setDeviceOrientationOverride"},
    {"DigitalCredentials", "setVirtualWalletBehavior"},
    {"DOM",
     "clearTextMarkers collectClassNamesFromSubtree copyTo describeNode disable "
     "discardSearchResults enable focus forceShowInterest forceShowPopover getAnchorElement "
     "getAttributes getBoxModel getContainerForNode getContentQuads getDetachedDomNodes "
     "getDocument getElementByRelation getFileInfo getFlattenedDocument getFrameOwner "
     "getImplicitAnchorCandidates getNodeForLocation getNodeStackTraces "
     "getNodesForSubtreeByStyle getOuterHTML getQueryingDescendantsForContainer "
     "getRelayoutBoundary getSearchResults getTopLayerElements hideHighlight highlightNode "
     "highlightRect markUndoableState moveTo performSearch pushNodeByPathToFrontend "
     "pushNodesByBackendIdsToFrontend querySelector querySelectorAll redo removeAttribute "
     "removeNode requestChildNodes requestNode resolveNode scrollIntoViewIfNeeded "
     "setAttributeValue setAttributesAsText setInspectedNode setNodeName "
     "setNodeStackTracesEnabled setNodeValue setOuterHTML setTextMarker undo"},
    {"DOMDebugger",
     "getEventListeners removeDOMBreakpoint removeEventListenerBreakpoint "
     "removeInstrumentationBreakpoint removeXHRBreakpoint setBreakOnCSPViolation "
     "setDOMBreakpoint setEventListenerBreakpoint setInstrumentationBreakpoint setXHRBreakpoint"},
    {"DOMSnapshot", "captureSnapshot disable enable getSnapshot"},
    {"DOMStorage",
     "clear disable enable getDOMStorageItems removeDOMStorageItem setDOMStorageItem"},
    {"Emulation",
     "addScreen canEmulate clearDeviceMetricsOverride clearDevicePostureOverride "
     "clearDisplayFeaturesOverride clearGeolocationOverride clearIdleOverride "
     "getOverriddenSensorInformation getScreenInfos removeScreen resetPageScaleFactor "
     "setAutoDarkModeOverride setAutomationOverride setCPUPerformanceOverride "
     "setCPUThrottlingRate setDataSaverOverride setDefaultBackgroundColorOverride "
     "setDeviceMetricsOverride setDevicePostureOverride setDisabledImageTypes "
     "setDisplayFeaturesOverride setDocumentCookieDisabled setEmitTouchEventsForMouse "
     "setEmulatedMedia setEmulatedOSTextScale setEmulatedVisionDeficiency "
     "setFocusEmulationEnabled setGeolocationOverride setHardwareConcurrencyOverride "
     "setIdleOverride setLocaleOverride setNavigatorOverrides setPageScaleFactor "
     "setPressureSourceOverrideEnabled setPressureStateOverride setPrimaryScreen "
     "setSafeAreaInsetsOverride setScriptExecutionDisabled setScrollbarsHidden "
     "setSensorOverrideEnabled setSensorOverrideReadings "
     "setSmallViewportHeightDifferenceOverride setTimezoneOverride "
     "setUserAgentOverride setVirtualKeyboardGeometryOverride setVirtualTimePolicy "
     "setVisibleSize updateScreen"},
    {"EventBreakpoints", "disable removeInstrumentationBreakpoint setInstrumentationBreakpoint"},
    {"FedCm", "clickDialogButton disable dismissDialog enable openUrl resetCooldown selectAccount"},
    {"Fetch",
     "disable enable failRequest fulfillRequest getResponseBody "
     "takeResponseBodyAsStream"},
    {"FileSystem", "getDirectory"},
    {"FindInPage", "findFirst findNext findPrev stop"},
    {"HeapProfiler",
     "collectGarbage disable enable getHeapObjectId getSamplingProfile startSampling "
     "startTrackingHeapObjects stopSampling stopTrackingHeapObjects takeHeapSnapshot"},
    {"IndexedDB",
     "clearObjectStore deleteDatabase deleteObjectStoreEntries disable enable getMetadata "
     "requestData requestDatabase requestDatabaseNames"},
    {"Input",
     "cancelDragging dispatchKeyEvent dispatchMouseEvent dispatchTouchEvent "
     "emulateTouchFromMouseEvent imeSetComposition insertText setInterceptDrags "
     "synthesizePinchGesture synthesizeScrollGesture synthesizeTapGesture"},
    {"Inspector", "disable enable"},
    {"IO", "close read resolveBlob"},
    {"LayerTree",
     "compositingReasons disable enable loadSnapshot makeSnapshot profileSnapshot "
     "releaseSnapshot replaySnapshot snapshotCommandLog"},
    {"Log", "clear disable enable startViolationsReport stopViolationsReport"},
    {"Media", "disable enable"},
    {"Memory",
     "getAllTimeSamplingProfile getBrowserSamplingProfile getDOMCounters "
     "getDOMCountersForLeakDetection getSamplingProfile prepareForLeakDetection "
     "setPressureNotificationsSuppressed simulatePressureNotification startSampling stopSampling"},
    {"Network",
     "canClearBrowserCache canClearBrowserCookies canEmulateNetworkConditions clearBrowserCache "
     "clearBrowserCookies configureDurableMessages deleteCookies deleteDeviceBoundSession "
     "disable emulateNetworkConditions emulateNetworkConditionsByRule enable "
     "enableDeviceBoundSessions enableReportingApi fetchSchemefulSite getAllCookies "
     "getCertificate getCookies getRequestPostData getResponseBody getSecurityIsolationStatus "
     "overrideNetworkState replayXHR searchInResponseBody setAttachDebugStack setBlockedURLs "
     "setBypassServiceWorker setCacheDisabled setCookie setCookieControls setCookies "
     "setExtraHTTPHeaders setUserAgentOverride streamResourceContent"},
    {"Overlay",
     "disable enable getGridHighlightObjectsForTest getHighlightObjectForTest "
     "getSourceOrderHighlightObjectForTest hideHighlight highlightFrame highlightNode "
     "highlightQuad highlightRect highlightSourceOrder setInspectMode setPausedInDebuggerMessage "
     "setShowAdHighlights setShowContainerQueryOverlays setShowDebugBorders setShowDisplayCutout "
     "setShowFPSCounter setShowFlexOverlays setShowGridOverlays setShowHinge "
     "setShowHitTestBorders setShowInspectedElementAnchor setShowIsolatedElements "
     "setShowLayoutShiftRegions setShowPaintRects setShowScrollBottleneckRects "
     "setShowScrollSnapOverlays setShowViewportSizeOnResize setShowWebVitals "
     "setShowWindowControlsOverlay"},
    {"Page",
     "addScriptToEvaluateOnLoad addScriptToEvaluateOnNewDocument bringToFront captureScreenshot "
     "captureSnapshot clearCompilationCache clearDeviceMetricsOverride "
     "clearDeviceOrientationOverride clearGeolocationOverride close crash createIsolatedWorld "
     "deleteCookie disable enable generateTestReport getAdScriptAncestry getAnnotatedPageContent "
     "getAppId getAppManifest getFrameTree getInstallabilityErrors getLayoutMetrics "
     "getManifestIcons getNavigationHistory getOriginTrials getPermissionsPolicyState "
     "getResourceContent getResourceTree getSiblingSubApps getSubApps handleJavaScriptDialog "
     "navigateToHistoryEntry printToPDF produceCompilationCache reload "
     "removeScriptToEvaluateOnLoad removeScriptToEvaluateOnNewDocument resetNavigationHistory "
     "screencastFrameAck searchInResource setAdBlockingEnabled setBypassCSP "
     "setDeviceMetricsOverride setDeviceOrientationOverride setDocumentContent setFontFamilies "
     "setFontSizes setGeolocationOverride setInterceptFileChooserDialog "
     "setLifecycleEventsEnabled setPrerenderingAllowed setRPHRegistrationMode "
     "setSPCTransactionMode setTouchEmulationEnabled setWebLifecycleState startScreenRecording "
     "startScreencast stopLoading stopScreenRecording stopScreencast waitForDebugger"},
    {"Performance", "disable enable getMetrics setTimeDomain"},
    {"PerformanceTimeline", "enable"},
    {"Preload", "disable enable"},
    {"Profiler",
     "disable enable getBestEffortCoverage setSamplingInterval start startPreciseCoverage stop "
     "stopPreciseCoverage takePreciseCoverage"},
    {"Runtime",
     "addBinding awaitPromise callFunctionOn compileScript disable discardConsoleEntries enable "
     "evaluate getExceptionDetails getHeapUsage getIsolateId getProperties "
     "globalLexicalScopeNames queryObjects releaseObject releaseObjectGroup removeBinding "
     "runIfWaitingForDebugger runScript setAsyncCallStackDepth setCustomObjectFormatterEnabled "
     "setMaxCallStackSizeToCapture terminateExecution"},
    {"Schema", "getDomains"},
    {"Security", "disable enable"},
    {"ServiceWorker",
     "deliverPushMessage disable dispatchPeriodicSyncEvent dispatchSyncEvent enable "
     "setForceUpdateOnPageLoad skipWaiting startWorker stopAllWorkers stopWorker unregister "
     "updateRegistration"},
    {"SmartCardEmulation",
     "disable enable reportBeginTransactionResult reportConnectResult reportDataResult "
     "reportError reportEstablishContextResult reportGetStatusChangeResult "
     "reportListReadersResult reportPlainResult reportReleaseContextResult reportStatusResult"},
    {"Storage",
     "clearCookies clearDataForOrigin clearDataForStorageKey clearPrivateVerificationTokens "
     "clearTrustTokens deletePrivateVerificationToken deleteStorageBucket getCookies "
     "getPrivateVerificationTokens getPrivateVerificationTokensIssuerConfigs getStorageKey "
     "getStorageKeyForFrame getTrustTokens getUsageAndQuota overrideQuotaForOrigin "
     "runBounceTrackingMitigations setCookies setPrivateVerificationTokensTracking "
     "setStorageBucketTracking trackCacheStorageForOrigin trackCacheStorageForStorageKey "
     "trackIndexedDBForOrigin trackIndexedDBForStorageKey untrackCacheStorageForOrigin "
     "untrackCacheStorageForStorageKey untrackIndexedDBForOrigin untrackIndexedDBForStorageKey"},
    {"SystemInfo", "getFeatureState getInfo getProcessInfo"},
    {"Target",
     "attachToBrowserTarget autoAttachRelated closeTarget getBrowserContexts getDevToolsTarget "
     "getTargetInfo getTargets setDiscoverTargets"},
    {"Tracing",
     "end getCategories getTrackEventDescriptor recordClockSyncMarker requestMemoryDump start"},
    {"WebAudio", "disable enable getRealtimeData"},
    {"WebAuthn",
     "addCredential addVirtualAuthenticator clearCredentials disable enable getCredential "
     "getCredentials removeCredential removeVirtualAuthenticator setAutomaticPresenceSimulation "
     "setCredentialProperties setResponseOverrideBits setUserVerified"},
    {"WebMCP", "cancelInvocation disable enable invokeTool"},

    /* Gone from Chromium 156, but known to clients and to earlier versions. */
    {"Audits", "checkContrast"},
    {"Emulation", "setPressureDataOverride"},
    {"Network", "clearAcceptedEncodingsOverride setAcceptedEncodings"},
    {"Page", "getAdScriptId getCookies"},
    {"Storage",
     "clearSharedStorageEntries deleteSharedStorageEntry "
     "getAffectedUrlsForThirdPartyCookieMetadata getInterestGroupDetails getRelatedWebsiteSets "
     "getSharedStorageEntries getSharedStorageMetadata resetSharedStorageBudget "
     "setAttributionReportingTracking setInterestGroupAuctionTracking setInterestGroupTracking "
     "setSharedStorageEntry setSharedStorageTracking"},
};
// clang-format on

bool cdp_is_passed(const char *method) {
    struct span name = span_of(method), domain = span_cut(&name, '.');
    for (size_t i = 0; name.len && i < COUNT(passed); i++)
        if (passed[i].domain[0] == method[0] && span_equals(domain, passed[i].domain) &&
            text_has_word(passed[i].names, name.data))
            return true;
    return false;
}
